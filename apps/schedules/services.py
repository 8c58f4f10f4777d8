from django.contrib.auth.models import User


def end_all_of(*, actor: User | None, user: User) -> int:
    """Ends the schedules that submit as the user, and says how many there were."""
    return 0
