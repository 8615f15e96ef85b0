"""What has happened to each link, as a group's record has it."""
