/** An item holds its own links, so it can be in one list at a time and leaves it in constant time. */
export interface Linked<T> {
  previous: T | undefined
  next: T | undefined
}

export class LinkedList<T extends Linked<T>> {
  first: T | undefined
  last: T | undefined
  size = 0

  push(item: T): void {
    item.previous = this.last
    item.next = undefined
    if (this.last) this.last.next = item
    else this.first = item
    this.last = item
    this.size++
  }

  unshift(item: T): void {
    item.previous = undefined
    item.next = this.first
    if (this.first) this.first.previous = item
    else this.last = item
    this.first = item
    this.size++
  }

  remove(item: T): void {
    if (item.previous) item.previous.next = item.next
    else this.first = item.next
    if (item.next) item.next.previous = item.previous
    else this.last = item.previous
    item.previous = item.next = undefined
    this.size--
  }

  moveToBack(item: T): void {
    if (item === this.last) return
    this.remove(item)
    this.push(item)
  }

  /** A copy, so that the caller may change the list while going through it. */
  toArray(): T[] {
    const items: T[] = []
    for (let item = this.first; item; item = item.next) items.push(item)
    return items
  }
}
