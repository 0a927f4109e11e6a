const INDENTS = [1, 2, 3, 4, 5, 6].map((depth) => `.fields .depth-${depth} { --indent: ${depth * 1.1}rem }`)

export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #fff; --panel: #f6f7f9; --line: #dfe3e8; --text: #1c2330; --muted: #5a6475;
  --accent: #0b62c4; --tint: #e6f0fc; --warn: #8f4400; --warn-tint: #fdf0df;
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #12161d; --panel: #1a2029; --line: #2e3745; --text: #e4e8ee; --muted: #9ba6b6;
    --accent: #7db7ff; --tint: #1b2f4a; --warn: #f3b66b; --warn-tint: #3a2b16;
  }
}
* { box-sizing: border-box }
[hidden] { display: none !important }
body {
  display: grid; grid-template-columns: 19rem minmax(0, 1fr); margin: 0; background: var(--page); color: var(--text);
  font: 15px/1.55 Inter, system-ui, sans-serif; overflow-wrap: anywhere;
}
a { color: var(--accent); text-decoration: none }
a:hover { text-decoration: underline }
p { margin: 0 }
p + p { margin-top: .5em }
code, pre, .type { font: 13px/1.6 var(--mono) }
pre { margin: 0; padding: 1rem; overflow-x: auto; background: var(--panel); border: 1px solid var(--line); border-radius: 8px }
.muted, .crumb, .lead, dt, thead, .constraints, [role=status] { color: var(--muted) }
.badge { padding: .1rem .5rem; border-radius: 1rem; background: var(--tint); color: var(--accent); font-size: 12px; font-weight: 500; white-space: nowrap; vertical-align: middle }
.warn { background: var(--warn-tint); color: var(--warn) }

nav { position: sticky; top: 0; height: 100vh; padding: 1.25rem 1rem; overflow-y: auto; background: var(--panel); border-right: 1px solid var(--line) }
.brand { display: block; margin: 0 .5rem .9rem; color: inherit; font-size: 17px; font-weight: 650 }
input { width: 100%; padding: .5rem .65rem; background: var(--page); color: inherit; border: 1px solid var(--line); border-radius: 8px; font: inherit; font-size: 14px }
[role=status]:not(:empty) { margin: .5rem .5rem 0; font-size: 13px }
nav h2 { margin: 1.2rem .5rem .3rem; color: var(--muted); font-size: 12px; letter-spacing: .05em; text-transform: uppercase }
nav ul { margin: 0; padding: 0; list-style: none }
nav li a { display: block; padding: .25rem .5rem; border-radius: 6px; color: inherit; font-size: 14px }
nav li a:hover { background: var(--line); text-decoration: none }
nav li a[aria-current] { background: var(--tint); color: var(--accent); font-weight: 600 }

main { max-width: 62rem; padding: 2rem 3rem 4rem }
article { display: none; outline: none; scroll-margin-top: 100vh }
article:target, #overview { display: block }
article:target ~ #overview { display: none }
h1 { margin: .2rem 0 .4rem; font-size: 28px; line-height: 1.2; letter-spacing: -.02em }
main h2 { margin: 2.2rem 0 .7rem; font-size: 17px }
.crumb { font-size: 13px }
.lead { font-size: 16px }
.lead p, .cards p { white-space: pre-line }
.facts { display: grid; grid-template-columns: repeat(auto-fill, minmax(14rem, 1fr)); gap: .9rem 1.5rem; margin: 1.5rem 0 0; padding: 1rem 1.25rem; background: var(--panel); border: 1px solid var(--line); border-radius: 8px }
dt { font-size: 12px }
dd { margin: 0 }

.fields { width: 100%; border-collapse: collapse; font-size: 14px; table-layout: fixed }
.fields th, .fields td { padding: .55rem .75rem .55rem 0; border-bottom: 1px solid var(--line); text-align: left; vertical-align: baseline }
.fields thead th { font-size: 12px; font-weight: 500 }
.fields thead th:nth-child(1) { width: 32% }
.fields thead th:nth-child(2) { width: 18% }
.fields tbody th { padding-left: var(--indent, 0); font-weight: 400 }
.fields tbody th code { font-weight: 700 }
${INDENTS.join('\n')}
.type { color: var(--accent) }
.required { color: var(--warn); font-size: 12px; white-space: nowrap }
.constraints { display: flex; flex-wrap: wrap; gap: .1rem .8rem; margin: .1rem 0 0; padding: 0; list-style: none; font-size: 13px }
.constraints code { padding: .05rem .3rem; background: var(--panel); color: var(--text); border-radius: 4px; font-size: 12px }
.history { margin: 0; padding: 0; list-style: none }
.history li { padding: 0 0 1rem 1rem; border-left: 2px solid var(--line) }
.history li:last-child { padding-bottom: 0 }
.history p { margin: 0 }
.note { color: var(--warn) }

.flow { margin-top: 1.5rem; overflow-x: auto }
.flow svg { display: block; width: 100%; min-width: 40rem; max-width: 52.5rem; fill: var(--text); font-size: 14px }
.flow rect { fill: var(--panel); stroke: var(--line) }
.flow .service rect { fill: var(--tint); stroke: var(--accent) }
.flow .service text { font-weight: 600 }
.flow .name { font: 700 13px var(--mono) }
.flow a { fill: var(--accent) }
.flow .heading, .flow .more, .flow marker { fill: var(--muted); font-size: 13px }
.flow .arrow { fill: none; stroke: var(--muted); stroke-width: 1.3 }
.flow .service:hover .arrow { stroke: var(--accent); stroke-width: 2.2 }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(16rem, 1fr)); gap: 1rem; font-size: 14px }
.cards section { max-height: 20rem; padding: 1rem; overflow-y: auto; border: 1px solid var(--line); border-radius: 8px }
.cards h3 { margin: 0 0 .4rem; font-size: 15px }

@media (max-width: 52rem) {
  body { display: block }
  nav { position: static; height: auto; padding: .9rem 1rem; border: 0; border-bottom: 1px solid var(--line) }
  input { font-size: 16px }
  .groups { max-height: 40vh; overflow-y: auto }
  body:has(article:target:not(#overview)) nav:not(.searching) .groups { display: none }
  main { padding: 1.25rem 1rem 3rem }
  h1 { font-size: 23px }
  .facts { grid-template-columns: 1fr 1fr }
  .fields thead { display: none }
  .fields tbody tr { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 .6rem; padding: .55rem 0 .55rem var(--indent, 0); border-bottom: 1px solid var(--line) }
  .fields tbody th, .fields tbody td { padding: 0; border: 0 }
  .fields td:last-child { flex-basis: 100% }
}
`
