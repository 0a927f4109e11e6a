const PARAMETER = /\{([^{}]+)\}/g

export function hasParameters(template: string): boolean {
  return template.search(PARAMETER) >= 0
}

export function fillTopic(template: string, textOf: (name: string) => string): string {
  return template.replace(PARAMETER, (_, name: string) => textOf(name))
}

/**
 * The parameters with which `template` gives `topic`, if there are any. A parameter never spans a slash, nor the
 * character that follows it in the template, so a topic can be read in only one way.
 */
export function matchTopic(template: string, topic: string): Record<string, string> | undefined {
  const [start = '', ...parts] = template.split(PARAMETER)
  if (!topic.startsWith(start)) return undefined
  const parameters: [string, string][] = []
  let at = start.length
  for (let index = 0; index < parts.length; index += 2) {
    const [name = '', literal = ''] = parts.slice(index, index + 2)
    const end = literal === '' ? topic.length : topic.indexOf(literal.charAt(0), at + 1)
    const value = topic.slice(at, end)
    if (end <= at || value.includes('/') || !topic.startsWith(literal, end)) return undefined
    parameters.push([name, value])
    at = end + literal.length
  }
  return at === topic.length ? Object.fromEntries(parameters) : undefined
}
