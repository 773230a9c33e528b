"""What a user runs: a study, then its report and profile."""
