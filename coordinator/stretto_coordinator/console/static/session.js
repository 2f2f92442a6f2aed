// Who is signed in. The server judges every request: this only hides what would be refused.

export const session = { subject: "", tenant: "", scopes: [] };

export const may = (scope) =>
  session.scopes.some(
    (held) => held === scope || (held.endsWith(":*") && scope.startsWith(held.slice(0, -1))),
  );
