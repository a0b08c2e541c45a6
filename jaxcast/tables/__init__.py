"""From users' files and frames to series on a calendar grid."""
