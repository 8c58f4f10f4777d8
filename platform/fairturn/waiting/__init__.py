"""Long polls and the log WebSocket. Ordinary views give every answer; this only decides when to ask them again."""
