// A page for each formula, cut to its size.
#set page(width: auto, height: auto, margin: (x: 0.5pt, y: 1pt), fill: none)
#set text(size: 10pt, fill: rgb("#1f2933"), top-edge: "bounds", bottom-edge: "bounds")

// Pads a formula so that its axis, the height of a minus sign, is half-way up.
#let centred(body) = context {
  let axis = 2.5pt
  let depth = measure(box(height: 100pt) + body).height - 100pt
  let reach = calc.max(measure(body).height - depth - axis, depth + axis)
  box(height: 2 * reach, baseline: reach - axis) + body
}

#for formula in json(bytes(sys.inputs.data)) {
  let body = eval(formula.source, mode: "math")
  page(if formula.kind == "Math" {
    set par(leading: 0pt) // or the formula would reach into it, and off the page
    centred(body)
  } else {
    math.equation(block: true, body)
  })
}
