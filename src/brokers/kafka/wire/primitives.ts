export function integer(bytes: 2 | 4, value: number): Buffer {
  const encoded = Buffer.allocUnsafe(bytes)
  encoded.writeIntBE(value, 0, bytes)
  return encoded
}

export function text(value: string): Buffer[] {
  const bytes = Buffer.from(value)
  return [integer(2, bytes.length), bytes]
}
