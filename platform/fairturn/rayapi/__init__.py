"""Ray's Jobs API, for Ray's own client."""
