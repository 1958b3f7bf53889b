"""The leaderboard: run folders are verified, grouped by what makes them comparable, and ranked."""
