// A page for each formula, cut to its size.
#set page(width: auto, height: auto, margin: (x: 0.5pt, y: 0pt), fill: none)
#set text(size: 10pt, fill: rgb("#1f2933"))

#let strut = box(width: 0pt, height: 3em, baseline: 1.5em) // puts the baseline half-way up

#for formula in json(bytes(sys.inputs.data)) {
  let body = eval(formula.source, mode: "math")
  page(if formula.kind == "Math" { strut + body } else { pad(y: 2pt, math.equation(block: true, body)) })
}
