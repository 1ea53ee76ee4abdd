// The PDF. Strings from the JSON are shown as they are: only a formula's source is evaluated.
#let report = json(bytes(sys.inputs.data))
#let (ink, grey, faint, accent) = ("#1f2933", "#59636e", "#d5dae0", "#0072b2").map(rgb)
#let line-width = 6.7in // of a wide picture

#set document(title: report.title)
#set page(
  paper: "a4",
  margin: (x: (210mm - line-width) / 2, top: 18mm, bottom: 20mm),
  footer: context text(8pt, grey)[#report.title #h(1fr) #counter(page).display("1 / 1", both: true)],
)
#set text(font: ("Libertinus Serif", "DejaVu Sans"), size: 10pt, fill: ink, hyphenate: false)
#set par(leading: 0.55em, spacing: 0.9em)
#set list(indent: 2pt, spacing: 0.65em, marker: text(accent)[•])
#set enum(indent: 2pt, spacing: 0.65em)
#show heading.where(level: 1): set text(13.5pt)
#show heading.where(level: 1): set block(above: 1.35em, below: 0.7em)
#show heading.where(level: 2): set text(11pt)
#show heading.where(level: 2): set block(above: 1.25em, below: 0.7em)
// A name too long for its column may break anywhere.
#show regex("\S{24,}"): word => word.text.clusters().map(box).join()

// A formula may reach into the space between lines, unless it has a fraction of full size.
#let formula(source) = box({
  set par(leading: 0.1em) if "display(" in source
  eval(source, mode: "math")
})

#let spans(node) = {
  if type(node) == str { node }
  else if type(node) == array { node.map(spans).join() }
  else if node.kind == "Math" { formula(node.source) }
  else if node.kind == "Strong" { strong(node.text) }
  else if node.kind == "Mono" { box(raw(node.text)) }
  else if node.kind == "Break" { linebreak() }
  else if node.kind == "Swatch" { box(circle(radius: 0.28em, fill: rgb(node.colour))) + h(0.4em, weak: false) + sym.wj }
}

#let caption(node) = if "number" in node {
  text(9pt, fill: grey)[#text(ink, weight: "bold")[#node.kind #node.number.] #spans(node.caption)]
}

#let ruled-table(node) = block(width: 100%, above: 1.2em, below: 1.3em, breakable: node.rows.len() > 24, {
  block(sticky: true, below: 0.6em, caption(node))
  set text(9pt, number-width: "tabular")
  let sides = node.align.clusters().map(side => if side == "l" { left } else { right })
  let padded(pad) = table(
    columns: sides.len(),
    align: (x, y) => sides.at(x) + if y == 0 { bottom } else { horizon },
    inset: (x, y) => (left: if x == 0 { 4pt } else { pad }, right: if x + 1 == sides.len() { 4pt } else { pad }, y: 3.6pt),
    stroke: (x, y) => (top: if y == 0 { 0.7pt + ink } else if y == 1 { 0.4pt + ink } else { 0.3pt + faint }),
    table.header(..node.header.map(cell => strong(spans(cell)))),
    ..node.rows.map(row => row.map(cell => [#spans(cell)])).join(),
    table.hline(stroke: 0.7pt + ink),
  )
  // The columns spread out to fill the line, within reason.
  context {
    let spare = (line-width - 1pt - measure(padded(0pt)).width) / calc.max(1, 2 * sides.len() - 2)
    align(center, padded(calc.max(4pt, calc.min(64pt, spare))))
  }
})

#let confusion(node) = {
  let n = node.names.len()
  let upright = node.heads.all(name => name.len() <= if n <= 5 { 12 } else { 3 })
  let cell(count, shade) = table.cell(
    fill: accent.lighten(100% - shade * 100%),
    text(fill: if count == 0 { faint } else if shade > 0.7 { white } else { ink }, str(count)),
  )
  set text(if n <= 12 { 8.5pt } else { 7pt }, number-width: "tabular")
  let heads = node.heads.map(name => if upright { name } else { rotate(-90deg, reflow: true, name) })
  let rows = range(n).map(i => (node.names.at(i), ..node.counts.at(i).zip(node.shades.at(i)).map(pair => cell(..pair))))
  let pad = if n <= 12 { (x: 5pt, y: 4pt) } else { (x: 2.8pt, y: 2.8pt) }
  context {
    let widest = calc.max(..(..heads, str(calc.max(..node.counts.flatten()))).map(cell => measure(cell).width))
    let matrix = table(
      columns: (auto,) + (calc.max(widest + 2 * pad.x + 0.5pt, 100pt / n),) * n,
      align: (x, y) => if x == 0 { right } else { center } + if y < 2 { bottom } else { horizon },
      inset: pad,
      stroke: 0.6pt + white,
      [], table.cell(colspan: n, emph[Predicted class]),
      emph[True class], ..heads,
      ..rows.join(),
    )
    let width = measure(matrix).width
    scale(calc.min(1, line-width / width) * 100%, reflow: true, box(width: width, matrix))
  }
}

#let panel(node) = if node.kind == "Confusion" { confusion(node) } else {
  image(bytes(node.svg), format: "svg", alt: node.description)
}

// Half-width panels go two to a line. Pages may break between lines, but not before the caption.
#let panels(node) = block(above: 1.2em, below: 1.3em, width: 100%, {
  let lines = node.panels.chunks(if node.panels.all(panel => not panel.at("wide", default: true)) { 2 } else { 1 })
  for (i, line) in lines.enumerate() {
    block(width: 100%, breakable: false, sticky: i + 1 == lines.len(), above: 0.5em, below: 0.8em,
      align(center, stack(dir: ltr, spacing: 0.09in, ..line.map(panel))))
  }
  block(breakable: false, above: 0.6em, {
    block(below: 0.75em, caption(node))
    list(..node.observations.map(spans))
  })
})

#let show-block(node) = {
  if node.kind == "Heading" {
    heading(level: node.level, if "number" in node { text(accent, str(node.number)) + h(0.6em) } + node.text)
  } else if node.kind == "Paragraph" {
    par(spans(node.text))
  } else if node.kind == "Callout" {
    block(width: 100%, inset: 9pt, fill: accent.lighten(94%), stroke: (left: 2pt + accent), breakable: false,
      node.paragraphs.map(paragraph => par(spans(paragraph))).join())
  } else if node.kind == "Equation" {
    math.equation(block: true, eval(node.source, mode: "math"))
  } else if node.kind == "Items" {
    (if node.numbered { enum } else { list })(..node.items.map(spans))
  } else if node.kind == "Definitions" {
    grid(columns: (21%, 1fr), inset: (x, y) => (y: 4.6pt, left: x * 8pt),
      stroke: (x, y) => if y > 0 { (top: 0.3pt + faint) },
      ..node.entries.map(((term, meaning)) => (strong(spans(term)), spans(meaning))).join()
        .map(grid.cell.with(breakable: false)))
  } else if node.kind == "Code" {
    block(width: 100%, inset: 7pt, radius: 2pt, fill: rgb("#f3f5f7"), breakable: node.text.len() > 1500,
      raw(node.text, block: true))
  } else if node.kind == "Table" {
    ruled-table(node)
  } else if node.kind == "Figure" {
    panels(node)
  }
}

#block(below: 0.9em, text(20pt, weight: "bold", report.title))
#block(below: 1.2em, text(11pt, grey, report.subtitle))
#report.blocks.map(show-block).join()
