"""Planning pass after pass, with only what has changed worked out again."""

from dataclasses import replace

from fairturn.engine.ledger import Ledger
from fairturn.engine.plan import Plan
from fairturn.engine.planner import plan
from fairturn.engine.snapshot import ActiveJob, Snapshot


class Keeper:
    """Decides as `plan` would. It trusts nothing that it has kept without comparing it with the snapshot."""

    def __init__(self) -> None:
        self._ledger: Ledger | None = None
        self._booked: dict[int, ActiveJob] = {}

    def plan(self, snapshot: Snapshot, *, max_turns: float = float("inf")) -> Plan:
        # Taken out meanwhile, so that a pass which raises, or runs beside another, leaves nothing half changed.
        ledger, booked, self._ledger = self._ledger, self._booked, None
        active = {job.id: job for job in snapshot.active}
        is_same_site = ledger is not None and ledger.chooser.is_of_same_site(snapshot.chooser)
        if ledger is None or not is_same_site or any(map(ledger.is_homeless, snapshot.active)):
            ledger = Ledger(snapshot.chooser, snapshot.active)
            is_reusable = not any(map(ledger.is_homeless, snapshot.active))
        else:
            is_reusable = True
            for job_id in [job_id for job_id, job in booked.items() if active.get(job_id) != job]:
                ledger.end(job_id)
            for job in snapshot.active:
                if job.id not in ledger.active:
                    ledger.start(job)
        decided = plan(replace(snapshot, chooser=ledger.chooser), max_turns=max_turns, booked=ledger)
        self._ledger, self._booked = ledger if is_reusable else None, active
        return decided
