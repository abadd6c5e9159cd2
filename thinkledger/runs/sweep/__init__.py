"""From what a user asks for to stored attempts: settings → backlog → scheduler → recorder → results."""
