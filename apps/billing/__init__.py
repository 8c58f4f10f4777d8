"""What jobs have used, and what it cost."""
