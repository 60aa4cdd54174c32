"""The declaration of a kernel pair, and users' files of them. A declaration knows no backend."""
