import { readdirSync, readFileSync, statSync } from 'node:fs'
import type { Files } from './model.js'

export const diskFiles: Files = {
  kind(path) {
    try {
      const stats = statSync(path)
      if (stats.isDirectory()) return 'folder'
      return stats.isFile() ? 'file' : undefined
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EACCES') throw error
      return undefined
    }
  },
  list: (folder) => readdirSync(folder),
  read: (file) => readFileSync(file),
}
