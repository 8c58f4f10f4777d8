"""Departments, roles, members, logins and API tokens."""
