import { literal } from '../codegen/syntax.js'
import type { Json } from '../contract/json.js'
import type { LoadedSchema } from '../schema/model.js'
import { camelCase } from '../schema/names.js'
import { type Entry, exampleOf } from './entries.js'
import { fieldTable } from './fields.js'
import { type Content, html, type Markup, prose } from './html.js'

export function eventPage(entry: Entry, linkTo: (name: string) => Markup): Markup {
  const { id, event, contract, history } = entry
  const example = exampleOf(
    event.payload,
    event.examples.map(({ payload }) => payload),
  )
  const fact = (name: string, value: Content): Markup => html`<div><dt>${name}</dt><dd>${value}</dd></div>`
  const none = (text: string): Markup => html`<span class="muted">${text}</span>`
  const fields = (title: string, part: LoadedSchema | undefined): Content =>
    part && html`<h2>${title}</h2>${fieldTable(part.schema)}`
  return html`<article id="${id}" tabindex="-1">
<p class="crumb"><a href="#overview">All events</a> / ${contract.title}</p>
<h1>${event.name}${event.deprecated && html` <span class="badge warn">deprecated</span>`}</h1>
<div class="lead">${prose(event.description)}</div>
<dl class="facts">
${fact(
  'Topic',
  event.topics.map((topic) => html`<code>${topic}</code> `),
)}
${fact('Key', event.key === undefined ? none('given when publishing, or none') : html`<code>${event.key}</code>`)}
${fact('Type', html`<code>${event.type}</code>`)}
${fact('Compatibility', event.mode ?? contract.mode)}
${fact('Produced by', entry.producers.join(', ') || none('no contract here'))}
${fact('Consumed by', entry.consumers.join(', ') || none('no contract here'))}
${event.replies.length > 0 && fact('Replies', event.replies.map(linkTo))}
${event.refusals.length > 0 && fact('Refusals', event.refusals.map(linkTo))}
</dl>
${fields('Payload', event.payload)}${fields('Headers', event.headers)}${fields('Topic parameters', event.parameters)}
${example !== undefined && html`<h2>Example</h2><pre class="example" tabindex="0"><code>${JSON.stringify(example, null, 2)}</code></pre>`}
<h2>TypeScript</h2><pre class="snippet" tabindex="0"><code>${snippet(entry, example)}</code></pre>
<h2>History</h2><ol class="history">${history.toReversed().map(({ versions, changes, notes }) => {
    return html`<li><strong>${versions}</strong>${changes.map((line) => html`<p>${line}</p>`)}${notes.map((line) => html`<p class="note">${line}</p>`)}</li>`
  })}</ol>
</article>`
}

function snippet({ event, clientPrefix }: Entry, example: Json | undefined): string {
  const [method, producer, consumer] = [camelCase(event.name), `${clientPrefix}Producer`, `${clientPrefix}Consumer`]
  const options = (['headers', 'parameters'] as const).flatMap((name) => {
    const value = event[name] && exampleOf(event[name])
    return value && Object.keys(value).length > 0 ? [[name, value]] : []
  })
  const data = example === undefined ? 'data' : literal(example, '  ')
  const rest = options.length > 0 ? `, ${literal(Object.fromEntries(options), '  ')}` : ''
  return `import { ${consumer}, ${producer} } from './generated/index.js'

await service.transaction(async (tx) => {
  await ${producer}(service).${method}(tx, ${data}${rest})
})

${consumer}(service, 'my-consumer', {
  async ${method}(event, { tx }) {
    // event.data is typed, and has been checked. What is written on tx happens once.
  },
})`
}
