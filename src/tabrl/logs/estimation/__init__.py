"""What a policy is worth, judged from a log, and how sure that is."""
