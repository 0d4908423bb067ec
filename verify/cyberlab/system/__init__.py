"""Small services of the operating system that several layers use: files, signals and processes."""
