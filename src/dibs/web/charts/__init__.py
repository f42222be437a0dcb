"""The geometry of bars and plots, in percent of their box. The markup is in `templates/charts`."""
