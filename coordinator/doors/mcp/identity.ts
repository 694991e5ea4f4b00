import { manifest } from '../../../shared/package.ts'

export const IDENTITY = { name: 'toolfleet', version: manifest.version }
