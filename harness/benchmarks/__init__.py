"""What is measured. A declaration knows no backend."""
