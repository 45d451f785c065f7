"""What evolved programs are measured against."""
