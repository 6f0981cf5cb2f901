// Lays out a report as pdf.py hands it in. Its words are only ever data, and nothing is imported.
#let report = json(bytes(sys.inputs.report))

#let grey = rgb("#50565f")
#let amber = rgb("#8a4b00")
#let rule = 0.4pt + rgb("#c5c9d0")
#let small = text.with(size: 8.5pt, fill: grey)
#let status = text(weight: "bold", fill: if report.is_draft { amber } else { black }, report.status)

// Lets a word of so many letters break, such as a file's name, which would otherwise run out of its place.
#let breaking(letters, body) = {
  let long-word = regex("[\p{Latin}\p{Greek}\p{Cyrillic}\p{N}\p{P}\p{S}]{" + str(letters) + ",}")
  show long-word: it => it.text.clusters().chunks(8).map(array.join).join(sym.zws)
  body
}
#show: breaking.with(42)

#set document(title: report.title)
// This font comes with Typst, so pages break alike on every computer. Other scripts fall back on the system's fonts.
#set text(font: "Libertinus Serif", size: 10.5pt, lang: "en")
#set par(leading: 0.5em, spacing: 0.8em)
#set list(indent: 2pt)
#set table(stroke: none, inset: (x: 4pt, y: 3.6pt))
#set page(
  paper: "a4",
  margin: (x: 18mm, top: 22mm, bottom: 20mm),
  header: context if here().page() > 1 {
    set text(size: 9pt)
    grid(columns: (1fr, auto), column-gutter: 1em, align: bottom, report.title, status)
  },
  footer: context grid(
    columns: (1fr, auto),
    column-gutter: 1em,
    small[#report.intended_use #sys.inputs.footnote],
    small[page #here().page() of #counter(page).final().first()],
  ),
)

#show heading.where(level: 1): it => block(
  width: 100%, above: 1.3em, below: 0.6em, inset: (bottom: 4pt), stroke: (bottom: 0.8pt), sticky: true,
  text(size: 12pt, it.body),
)
#show heading.where(level: 2): it => block(
  width: 100%, above: 0.6em, below: 0pt, inset: 4pt, fill: rgb("#eef0f3"), sticky: true, text(size: 10.5pt, it.body),
)

#let paragraph(it) = (
  plain: par,
  typed: par,
  right-to-left: words => block(width: 100%, text(dir: rtl, par(words))),
  strong: words => block(above: 1.6em, below: 1.4em, strong(words)),
  small: words => small(par(words)),
).at(it.style)(it.text)

#let notice(it) = block(
  width: 100%, inset: (x: 9pt, y: 7pt), fill: rgb("#fff6e8"), stroke: (left: 3pt + amber, rest: 0.5pt + amber),
  { block(sticky: true, strong(it.title)); list(..it.lines) },
)

#let headline(it) = block(width: 100%, inset: 9pt, radius: 3pt, stroke: 1.2pt, breakable: false, {
  par({
    text(size: 20pt, weight: "bold", it.category)
    if it.unseen != "" { text(weight: "bold", fill: amber, "; " + it.unseen) }
  })
  if it.tally != "" { par(text(size: 13pt, weight: "bold", it.tally)) }
  small(par(it.basis))
})

#let cells(row) = (row.label, row.value).map(words => if row.stands_out { strong(words) } else { words })

#let is-titled(group) = group.title + group.aside != ""

// A group with a title, such as a block, stands to the left of its rows.
#let group(it, label-width) = {
  if not is-titled(it) {
    table(columns: (label-width, 1fr), stroke: (bottom: rule), ..it.rows.map(cells).flatten())
  } else {
    let about = (if it.title != "" { it.title }, if it.aside != "" { small(it.aside) }).filter(each => each != none)
    block(stroke: (bottom: rule), spacing: 0pt, breakable: it.rows.len() > 8 or it.aside.len() > 600, grid(
      columns: (label-width, 1fr),
      table(about.join(linebreak())),
      breaking(20, table(columns: (2fr, 2.8fr), ..it.rows.map(cells).flatten())),
    ))
  }
}

#let figure-of(it) = block(breakable: false, {
  let fitted(name) = layout(room => {
    let whole = image(name, width: room.width)
    if measure(whole).height > 80mm { image(name, height: 80mm) } else { whole }
  })
  grid(columns: it.pictures.map(_ => 1fr), column-gutter: 2pt, ..it.pictures.map(fitted))
  block(above: 5pt, small(it.caption))
})

#let gallery(it) = {
  if it.title != "" { heading(it.title) }
  for pair in it.figures.chunks(2) { grid(columns: (1fr, 1fr), column-gutter: 12pt, ..pair.map(figure-of)) }
  if it.note != "" { par(it.note) }
}

#let show-all(elements, label-width) = for each in elements {
  (
    heading: it => heading(level: if it.is_minor { 2 } else { 1 }, it.text),
    paragraph: paragraph,
    points: it => list(..it.lines),
    notice: notice,
    headline: headline,
    table: it => block(above: if it.groups.any(is-titled) { 2pt } else { 1em }, below: 1.1em, {
      for its in it.groups { group(its, label-width) }
    }),
    gallery: gallery,
  ).at(each.kind)(each)
}

#block(below: 1.1em, grid(
  columns: (1fr, auto), column-gutter: 1em, align: bottom,
  text(size: 16pt, weight: "bold", report.title), text(size: 13pt, status),
))
#show-all(report.body, 46%)

#if report.appendix != () {
  pagebreak()
  set text(size: 9.5pt)
  show-all(report.appendix, 22%)
}
