"""The thesis itself: Tables 6.1 and 6.2 under two recipes, the experiments beside them, and its claims."""
