/** Mermaid reads `#35;` as the character with that number, so no text can close a label or open markup. */
export function mermaidText(text: string): string {
  return text.replace(/[^\p{L}\p{N} .,()'/_=+!?-]/gu, (character) => `#${character.codePointAt(0)};`)
}
