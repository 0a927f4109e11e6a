export type LogFields = Readonly<Record<string, string | number | undefined>>

/** Takes the fields first, as pino does. No payload, key or credential is ever passed to it. */
export interface Logger {
  info(fields: LogFields, message: string): void
  warn(fields: LogFields, message: string): void
  error(fields: LogFields, message: string): void
}

function toStandardError(level: string): Logger['warn'] {
  return (fields, message) => console.error(`eventseal ${level}: ${message} ${JSON.stringify(fields)}`)
}

export const defaultLogger: Logger = {
  info() {},
  warn: toStandardError('warning'),
  error: toStandardError('error'),
}
