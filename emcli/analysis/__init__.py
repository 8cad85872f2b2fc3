"""What is said about a finished fit: criteria, diagnostics, standard errors and tests."""
