"""What operators watch, and what is pruned."""
