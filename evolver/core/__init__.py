"""What every other part uses: errors, random numbers, files, settings, signals and the clock."""
