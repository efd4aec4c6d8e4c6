"""What the screens show: games, runs in progress, recordings and drafts."""
