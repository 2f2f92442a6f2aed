// Calls an agent with @a2a-js/sdk, answers its question, and prints both ends as JSON.
import { randomUUID } from "node:crypto";
import { SendMessageRequest } from "@a2a-js/sdk";
import { ClientFactory, ClientFactoryOptions } from "@a2a-js/sdk/client";

const [url, token, binding] = process.argv.slice(2);
const options = ClientFactoryOptions.createFrom(ClientFactoryOptions.default, {
  preferredTransports: [binding],
});
const client = await new ClientFactory(options).createFromUrl(url);
const signed = { serviceParameters: { Authorization: `Bearer ${token}` } };
const request = (text, taskId) =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }], taskId },
  });

let asked;
for await (const event of client.sendMessageStream(request("tea"), signed)) asked = event.payload.value;
const done = await client.sendMessage(request("two", asked.taskId ?? asked.id), signed);
const said = (holder) => holder.parts[0].content.value;
console.log(JSON.stringify([said(asked.status.message), said(done.artifacts[0])]));
