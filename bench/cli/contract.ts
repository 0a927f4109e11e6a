/** How message number `at` differs from the usual: more optional fields, or a total of another type. */
export type Variation = (at: number) => { extraFields?: number; totalType?: string }

/** An AsyncAPI 3.0 document with one channel, one operation and one payload of eight fields for each message. */
export function contract(messages: number, vary: Variation = () => ({})): string {
  const each = (text: (at: number) => string): string => Array.from({ length: messages }, (_, at) => text(at)).join('')
  const schema = (at: number): string => {
    const { extraFields = 0, totalType = 'integer' } = vary(at)
    const extras = Array.from({ length: extraFields }, (_, extra) => `        extra${extra}:\n          type: string\n`)
    return `    Thing${at}Happened:
      type: object
      required: [id, occurredAt, total]
      properties:
        id:
          type: string
          format: uuid
          description: Identifies the thing.
        occurredAt:
          type: string
          format: date-time
        total:
          type: ${totalType}
          minimum: 0
        currency:
          type: string
          pattern: '^[A-Z]{3}$'
        status:
          type: string
          enum: [new, paid, cancelled]
        note${at}:
          type: string
          maxLength: 200
        isGift:
          type: boolean
        tags:
          type: array
          items:
            type: string
${extras.join('')}`
  }
  return `asyncapi: 3.0.0
info:
  title: Things
  version: 1.0.0
channels:
${each((at) => `  things${at}:\n    address: things.${at}\n    messages:\n      Thing${at}Happened:\n        $ref: '#/components/messages/Thing${at}Happened'\n`)}operations:
${each((at) => `  send${at}:\n    action: send\n    channel:\n      $ref: '#/channels/things${at}'\n`)}components:
  messages:
${each((at) => `    Thing${at}Happened:\n      payload:\n        $ref: '#/components/schemas/Thing${at}Happened'\n`)}  schemas:
${each(schema)}`
}
