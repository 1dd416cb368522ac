"""Video files, by their timestamps, for the plugins that need them. Time 0 is the first frame."""
