from django.urls import path

from fairturn.api import me, service_accounts, users

URLS = [
    path("me/", me.Me.as_view()),
    path("me/password/", me.MyPassword.as_view()),
    path("users/", users.Users.as_view()),
    path("users/<str:user>/", users.UserDetail.as_view()),
    path("users/<str:user>/deactivate/", users.Deactivate.as_view()),
    path("users/<str:user>/reactivate/", users.Reactivate.as_view()),
    path("users/<str:user>/sign-on/", users.UserSignOn.as_view()),
    path("service-accounts/", service_accounts.ServiceAccounts.as_view()),
    path("service-accounts/<str:user>/", service_accounts.ServiceAccountDetail.as_view()),
]
