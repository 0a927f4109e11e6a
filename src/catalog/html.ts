/** Makes text safe inside an element or a quoted attribute, in HTML and XML alike. */
export function escapeMarkup(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
}

/** Text that is already HTML. Only `html` makes it, so text from a contract cannot pass for it. */
export class Markup {
  readonly text: string

  constructor(text: string) {
    this.text = text
  }
}

export type Content = Markup | string | number | false | undefined | readonly Content[]

/** A template whose every value is escaped, unless it is markup itself. */
export function html(strings: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(strings.reduce((text, next, at) => text + render(values[at - 1]) + next))
}

function render(content: Content): string {
  if (content instanceof Markup) return content.text
  if (typeof content === 'object') return content.map(render).join('')
  return content === false || content === undefined ? '' : escapeMarkup(String(content))
}

/** A description, with its paragraphs and its `code`. No other Markdown is read, so it can hold no link or image. */
export function prose(text: string | undefined): Markup[] {
  const inline = (paragraph: string): Content =>
    paragraph.split(/`([^`\n]+)`/).map((part, at) => (at % 2 === 1 ? html`<code>${part}</code>` : part))
  return (text?.split(/\n\s*\n/) ?? []).filter((one) => one.trim()).map((one) => html`<p>${inline(one.trim())}</p>`)
}
