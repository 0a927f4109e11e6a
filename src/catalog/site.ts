import { createHash } from 'node:crypto'
import { MARKER } from '../codegen/module.js'
import type { Scope } from '../compat/scope.js'
import { counted } from '../contract/counted.js'
import { addTo } from '../contract/groups.js'
import type { Contract } from '../schema/model.js'
import { type Entry, entriesOf } from './entries.js'
import { eventPage } from './event-page.js'
import { flowPicture } from './flow.js'
import { html, Markup, prose } from './html.js'
import { SCRIPT } from './script.js'
import { STYLE } from './style.js'

/** The catalog's files. It is one page that asks for nothing else, so it opens from disk and can be sent as it is. */
export async function catalogFiles(scope: Scope): Promise<Map<string, string>> {
  const entries = await entriesOf(scope)
  const groups = new Map<Contract, Entry[]>()
  for (const entry of entries) addTo(groups, entry.contract, entry)
  const topics = new Set(entries.flatMap(({ event }) => event.topics))
  const pages = [...groups.values()].flatMap((group) => {
    const ids = new Map(group.map(({ event, id }) => [event.name, id]))
    return group.map((entry) => eventPage(entry, (name) => html`<a href="#${ids.get(name)}">${name}</a> `))
  })
  const allow = (source: string): string => `'sha256-${createHash('sha256').update(source).digest('base64')}'`
  const page = html`<!doctype html>
<!--
${MARKER} Do not edit.
-->
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src ${allow(STYLE)}; script-src ${allow(SCRIPT)}">
<link rel="icon" href="data:,">
<title>Event catalog</title>
<style>${new Markup(STYLE)}</style>
<nav aria-label="Events">
<a class="brand" href="#overview">Event catalog</a>
<input type="search" placeholder="Search events, topics and fields" aria-label="Search events, topics and fields" autocomplete="off">
<p role="status"></p>
<div class="groups">${[...groups].map(([{ title }, group]) => {
    return html`<section><h2>${title}</h2><ul>${group.map(({ id, event }) => html`<li><a href="#${id}">${event.name}</a></li>`)}</ul></section>`
  })}</div>
</nav>
<main>
${pages}
<article id="overview" tabindex="-1">
<h1>Who produces and consumes what</h1>
<div class="lead"><p>${counted(entries.length, 'event')} on ${counted(topics.size, 'topic')}, from ${counted(groups.size, 'contract')}.</p></div>
${flowPicture(entries)}
<h2>Contracts</h2>
<div class="cards">${[...groups].map(([{ title, description }, group]) => {
    return html`<section><h3><a href="#${group[0]?.id}">${title}</a> <span class="badge">${counted(group.length, 'event')}</span></h3>${prose(description)}</section>`
  })}</div>
</article>
</main>
<script>${new Markup(SCRIPT)}</script>
</html>
`
  // A carriage return would make the page look out of date each time, and a browser reads it as a line feed anyway.
  return new Map([['index.html', page.text.replace(/\r\n?/g, '\n')]])
}
