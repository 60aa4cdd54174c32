"""Output: terminal, CSV, JUnit and HTML."""
