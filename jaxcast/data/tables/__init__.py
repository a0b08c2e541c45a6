"""From users' files and frames to series on a calendar grid. Only this part of `data` needs pandas."""
