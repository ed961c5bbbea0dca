"""From a question to a page of hits. `pipeline` shows the stages in order."""
