import type { ContentBlock } from './content.ts'

export type ToolCallKind = 'read' | 'edit' | 'delete' | 'move' | 'search' | 'execute' | 'fetch' | 'other'

export interface FileLocation {
  path: string
  line?: number
}

export interface FileDiff {
  path: string
  /** Null when there is no earlier text, as for a new file. */
  oldText: string | null
  newText: string
}

interface CallCard<Tag> {
  card: Tag
  title: string
}

export interface GenericCallView extends CallCard<'generic'> {
  kind?: ToolCallKind
  rawInput?: unknown
  content?: ContentBlock[]
  locations?: FileLocation[]
}

export interface TerminalCallView extends CallCard<'terminal'> {
  description?: string
  cwd?: string
}

export interface DiffCallView extends CallCard<'diff'> {
  diffs: FileDiff[]
  locations?: FileLocation[]
}

/** How a user interface shows a call that has not finished. */
export type ToolCallView = GenericCallView | TerminalCallView | DiffCallView

interface ResultCard<Tag> {
  card: Tag
  /** Replaces the title of the call's card. */
  title?: string
}

export interface GenericResultView extends ResultCard<'generic'> {
  content?: ContentBlock[]
}

export interface TerminalResultView extends ResultCard<'terminal'> {
  output?: string
  exitCode?: number
  signal?: string
}

export interface DiffResultView extends ResultCard<'diff'> {
  diffs: FileDiff[]
}

export interface SearchLineMatch {
  lineNumber: number
  line: string
}

export interface SearchFileMatches {
  path: string
  matches: SearchLineMatch[]
}

interface SearchCard<Shape> extends ResultCard<'search'> {
  shape: Shape
  truncated: boolean
  /** Counted before truncation. */
  total: number
}

export interface SearchMatchesResultView extends SearchCard<'matches'> {
  files: SearchFileMatches[]
}

export interface SearchPathsResultView extends SearchCard<'paths'> {
  paths: string[]
}

export type SearchResultView = SearchMatchesResultView | SearchPathsResultView

export interface ReadFileLine {
  number: number
  text: string
}

export interface ReadResultView extends ResultCard<'read'> {
  path: string
  offset: number
  lines: ReadFileLine[]
  totalLines: number
  lang?: string
  content?: ContentBlock[]
}

export interface WebSource {
  url: string
  title?: string
  snippet?: string
  publishedAt?: string
}

interface WebCard<Kind> extends ResultCard<'web'> {
  kind: Kind
  truncated: boolean
}

export interface WebSearchResultView extends WebCard<'search'> {
  sources: WebSource[]
  answer?: string
}

export interface WebFetchResultView extends WebCard<'fetch'> {
  url: string
  statusCode: number
}

export type WebResultView = WebSearchResultView | WebFetchResultView

/** How a user interface shows a finished call. */
export type ToolResultView =
  GenericResultView | TerminalResultView | DiffResultView | SearchResultView | ReadResultView | WebResultView
