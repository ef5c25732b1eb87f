"""From analysed runs to text: what is said, and then each format's way of laying it out."""
