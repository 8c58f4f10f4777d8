"""What jobs really use of what they ask for."""
