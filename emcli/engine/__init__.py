"""What is written once for every model: iteration, acceleration, the search and the backends."""
