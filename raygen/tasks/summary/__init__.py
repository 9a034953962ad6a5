"""Documents to summaries: extract some sentences, and rewrite each (Chen and Bansal 2018)."""
