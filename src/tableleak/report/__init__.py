"""Results as terminal text and as HTML. Everything here renders plain dicts."""
