"""What alerts say."""
