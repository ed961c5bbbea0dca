"""What a call may touch: names become ids within the allow-list, and filters become documents."""
