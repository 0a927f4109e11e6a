import { addTo } from '../contract/groups.js'
import type { Entry } from './entries.js'
import { html, type Markup } from './html.js'

const WIDTH = 840
const SERVICE = { width: 180, height: 40, gap: 12 }
const TOPIC = { x: 280, width: 280, header: 34, line: 22, gap: 14, maxLines: 8 }
const TOP = 30

/** Producers on the left, topics with their events in the middle, consumers on the right. */
export function flowPicture(entries: readonly Entry[]): Markup {
  const byTopic = new Map<string, Entry[]>()
  for (const entry of entries) for (const topic of entry.event.topics) addTo(byTopic, topic, entry)

  let bottom = TOP
  const topics = [...byTopic].map(([name, all]) => {
    const events = [...new Map(all.toReversed().map((entry) => [entry.event.type, entry])).values()].reverse()
    const height = TOPIC.header + Math.min(events.length, TOPIC.maxLines) * TOPIC.line + 8
    const top = bottom
    bottom += height + TOPIC.gap
    return { name, all, events, top, height, middle: top + height / 2 }
  })

  const side = (action: 'send' | 'receive'): Markup[] => {
    const links = new Map<string, typeof topics>()
    for (const topic of topics) {
      const titles = topic.all
        .filter(({ event }) => event.actions.includes(action))
        .map(({ contract }) => contract.title)
      for (const title of new Set(titles)) addTo(links, title, topic)
    }
    const x = action === 'send' ? 1 : WIDTH - SERVICE.width - 1
    // Each service stands level with the middle one of its topics, or as near below as there is room.
    const wanted = [...links].map(([title, linked]) => ({
      title,
      linked,
      y: linked[(linked.length - 1) >> 1]?.middle ?? 0,
    }))
    let free = TOP
    return wanted
      .sort((a, b) => a.y - b.y)
      .map(({ title, linked, y }) => {
        const top = Math.max(free, y - SERVICE.height / 2)
        free = top + SERVICE.height + SERVICE.gap
        bottom = Math.max(bottom, free)
        const middle = top + SERVICE.height / 2
        const arrows = linked.map((topic) =>
          action === 'send'
            ? arrow([x + SERVICE.width, middle], [TOPIC.x, topic.middle], `${title} produces to ${topic.name}`)
            : arrow([TOPIC.x + TOPIC.width, topic.middle], [x, middle], `${title} consumes from ${topic.name}`),
        )
        return html`<g class="service">${arrows}<rect x="${x}" y="${top}" width="${SERVICE.width}" height="${SERVICE.height}" rx="20"/>
<text x="${x + SERVICE.width / 2}" y="${middle + 5}" text-anchor="middle">${label(title, 21)}</text></g>`
      })
  }
  const services = [side('send'), side('receive')]

  const boxes = topics.map(({ name, events, top, height }) => {
    const listed = events.length > TOPIC.maxLines ? events.slice(0, TOPIC.maxLines - 1) : events
    const y = (line: number): number => top + TOPIC.header + 13 + line * TOPIC.line
    return html`<g class="topic"><rect x="${TOPIC.x}" y="${top}" width="${TOPIC.width}" height="${height}" rx="8"/>
<text class="name" x="${TOPIC.x + 14}" y="${top + 23}">${label(name, 31)}</text>
${listed.map(({ id, event }, line) => html`<a href="#${id}"><text x="${TOPIC.x + 14}" y="${y(line)}">${label(event.name, 32)}</text></a>`)}
${listed !== events && html`<text class="more" x="${TOPIC.x + 14}" y="${y(listed.length)}">and ${events.length - listed.length} more</text>`}</g>`
  })
  const headings = [
    ['Producers', SERVICE.width / 2],
    ['Topics', WIDTH / 2],
    ['Consumers', WIDTH - SERVICE.width / 2],
  ] as const
  return html`<div class="flow" tabindex="0"><svg viewBox="0 0 ${WIDTH} ${bottom}" role="group" aria-label="Who produces and who consumes each topic">
<marker id="arrow-head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto"><path d="M0 0 8 4 0 8z"/></marker>
${headings.map(([text, x]) => html`<text class="heading" x="${x}" y="14" text-anchor="middle">${text}</text>`)}
${boxes}${services}</svg></div>`
}

function arrow([x1, y1]: [number, number], [x2, y2]: [number, number], title: string): Markup {
  const bend = (x1 + x2) / 2
  return html`<path class="arrow" d="M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2 - 8} ${y2}h7" marker-end="url(#arrow-head)"><title>${title}</title></path>`
}

/** SVG does not wrap text, so a long name is cut, and shown whole on hover. */
function label(text: string, room: number): Markup {
  const characters = [...text]
  return characters.length > room
    ? html`${characters.slice(0, room - 1).join('')}…<title>${text}</title>`
    : html`${text}`
}
