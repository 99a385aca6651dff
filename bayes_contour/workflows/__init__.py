"""What each command reads, fits and writes."""
