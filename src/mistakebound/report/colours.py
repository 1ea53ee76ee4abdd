"""The colours of every report: one for each learner, throughout."""

INK, GREY, LIGHT = "#1f2933", "#66717e", "#e4e7eb"

# Okabe and Ito's palette, and others that stay apart from it without red or green vision.
BLUE, VERMILION, GREEN, ORANGE, PINK, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
COLOURS = {
    "perceptron": BLUE,
    "dynamic": ORANGE,
    "margin": PINK,
    "averaged": GREEN,
    "aggressive": "#882255",
    "pa": SKY,
    "pa-on-mistakes": VERMILION,
    "voted": "#332288",
    "arow": "#663300",
    "kernel": "#000000",
    "winnow": "#785ef0",
}
