// Reading the labels on the shelves.

export function isValidBarcode(code: string): boolean {
  return /^\d{13}$/.test(code);
}
