"""The paper's claims, judged from records."""
