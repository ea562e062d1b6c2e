//! The commands with which a client sets up its connection, tests it, and ends it.

use super::admin::Manner;
use super::registry::Run;
use super::session::Session;
use super::{REDIS_VERSION, ROWS};
use crate::command::{Argument, Command, Keys, Outcome, Stop, Words, commands};
use crate::resp::{Args, Protocol};

pub const COMMANDS: &[Command<Run>] = commands! {
    "hello", -1, FAST | NO_SCRIPT | NO_AUTH | ALLOW_BUSY,                          Keys::None, Run::Session(hello),  "Chooses the protocol, and may give the password and a name";
    "auth",  -2, FAST | NO_SCRIPT | NO_AUTH | ALLOW_BUSY,                          Keys::None, Run::Session(auth),   "Gives the password";
    "select", 2, FAST | ALLOW_BUSY,                                                Keys::None, Run::Session(select), "Chooses a database; 16 is the row cache";
    "ping",  -1, FAST | SUBSCRIBED,                                                Keys::None, Run::Session(ping),   "Answers PONG";
    "echo",   2, FAST,                                                             Keys::None, Run::Session(echo),   "Answers with its argument";
    "reset",  1, FAST | NO_SCRIPT | NO_AUTH | ALLOW_BUSY | IMMEDIATE | SUBSCRIBED, Keys::None, Run::Session(reset),  "Makes the connection as new";
    "quit",  -1, FAST | NO_SCRIPT | NO_AUTH | ALLOW_BUSY | IMMEDIATE | SUBSCRIBED, Keys::None, Run::Session(quit),   "Closes the connection";
};

pub const NO_NESTED_ROWS: Stop =
    Stop::error("ERR database 16, the row cache, cannot be used in a transaction or a script");

impl Session<'_> {
    pub fn authenticate(&mut self, user: &[u8], password: &[u8]) -> Outcome {
        if user != b"default" || self.settings.password.as_ref().is_some_and(|it| !it.is(password))
        {
            return Err(Stop::error(
                "WRONGPASS invalid username-password pair or user is disabled.",
            ));
        }
        self.is_authenticated = true;
        Ok(())
    }
}

/// Whether it can stand in a line of CLIENT LIST.
pub fn is_one_word(name: &[u8]) -> bool {
    name.iter().all(u8::is_ascii_graphic)
}

pub fn client_name(name: &[u8]) -> Outcome<Vec<u8>> {
    let refusal =
        Stop::error("ERR Client names cannot contain spaces, newlines or special characters.");
    is_one_word(name).then(|| name.to_vec()).ok_or(refusal)
}

fn hello(session: &mut Session, args: Args) -> Outcome {
    let protocol = match args.get(1).map(|version| version.integer()) {
        None => session.reply.protocol,
        Some(Ok(2)) => Protocol::Resp2,
        Some(Ok(3)) => Protocol::Resp3,
        Some(Ok(_)) => return Err(Stop::error("NOPROTO unsupported protocol version")),
        Some(Err(_)) => {
            return Err(Stop::error("ERR Protocol version is not an integer or out of range"));
        }
    };
    let (mut words, mut credentials, mut name) =
        (Words(args.get(2..).unwrap_or_default()), None, None);
    while let Ok(option) = words.value() {
        let misplaced = |_| Stop::joined(&[b"ERR Syntax error in HELLO option '", option, b"'"]);
        match &*option.keyword() {
            b"auth" => credentials = Some(words.values().map_err(misplaced)?),
            b"setname" => name = Some(client_name(words.value().map_err(misplaced)?)?),
            _ => return Err(misplaced(Stop::SYNTAX)),
        }
    }
    if let Some([user, password]) = credentials {
        session.authenticate(user, password)?;
    }
    if session.must_authenticate() {
        return Err(Stop::error(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO \
             <proto> AUTH <user> <pass> option can be used to authenticate the client and select \
             the RESP protocol version at the same time",
        ));
    }
    if let Some(name) = name {
        session.client.status.lock().name = name;
    }
    session.reply.protocol = protocol;
    session.reformat_mail();

    // Clients look for "redis" here, and compare the version with Redis's.
    let (id, reply) = (session.client.id as usize, &mut session.reply);
    reply.map(7);
    ["server", "redis", "version", REDIS_VERSION, "proto"].iter().for_each(|it| reply.bulk(it));
    reply.count(protocol as usize);
    reply.bulk("id");
    reply.count(id);
    ["mode", "standalone", "role", "master", "modules"].iter().for_each(|it| reply.bulk(it));
    reply.array(0);
    Ok(())
}

fn auth(session: &mut Session, args: Args) -> Outcome {
    match args[1..] {
        [_] if session.settings.password.is_none() => Err(Stop::error(
            "ERR AUTH <password> called without any password configured for the default user. Are \
             you sure your configuration is correct?",
        )),
        [password] => session.authenticate(b"default", password),
        [user, password] => session.authenticate(user, password),
        _ => Err(Stop::SYNTAX),
    }?;
    session.reply.ok();
    Ok(())
}

fn select(session: &mut Session, args: Args) -> Outcome {
    let index = usize::try_from(args[1].integer_in(i32::MIN.into()..=i32::MAX.into())?).ok();
    let index =
        index.filter(|&it| it <= ROWS).ok_or(Stop::error("ERR DB index is out of range"))?;
    if index == ROWS && session.is_nested {
        return Err(NO_NESTED_ROWS);
    }
    session.database = index;
    session.reply.ok();
    Ok(())
}

fn ping(session: &mut Session, args: Args) -> Outcome {
    match args[1..] {
        [_, _, ..] => return Err(Stop::arity("ping")),
        _ if session.is_only_subscriber() => {
            session.reply.array(2);
            session.reply.bulk("pong");
            session.reply.bulk(args.get(1).copied().unwrap_or_default());
        }
        [message] => session.reply.bulk(message),
        [] => session.reply.raw(b"+PONG\r\n"),
    }
    Ok(())
}

fn echo(session: &mut Session, args: Args) -> Outcome {
    session.reply.bulk(args[1]);
    Ok(())
}

fn reset(session: &mut Session, _: Args) -> Outcome {
    session.abandon_watch();
    session.unsubscribe_from_all();
    session.stop_tracking();
    session.stop_monitoring();
    session.manner = Manner::default();
    (session.transaction, session.database) = (None, 0);
    session.is_authenticated = session.settings.password.is_none();
    session.client.status.lock().name.clear();
    session.reply.protocol = Protocol::Resp2;
    session.reformat_mail();
    session.reply.simple("RESET");
    Ok(())
}

fn quit(session: &mut Session, _: Args) -> Outcome {
    session.is_closing = true;
    session.reply.ok();
    Ok(())
}
