"""The HTCondor settings of a test pool. Nothing comes from the machine's own configuration."""

import os

from tests.support import programs

LOOPBACK_ONLY = {
    "NETWORK_INTERFACE": "127.0.0.1",
    "BIND_ALL_INTERFACES": False,
    "ENABLE_IPV6": False,
    "NO_DNS": True,
    "DEFAULT_DOMAIN_NAME": "pool.test",
    "CONDOR_DEVELOPERS_COLLECTOR": "NONE",
    "MAIL": "/bin/true",
}

NOTHING_FROM_THIS_MACHINE = {
    "LOCAL_CONFIG_FILE": "",
    "LOCAL_CONFIG_DIR": "",
    "USER_CONFIG_FILE": "",
    "SEC_TOKEN_DIRECTORY": "/nonexistent",
    "SEC_TOKEN_SYSTEM_DIRECTORY": "/nonexistent",
    "SEC_PASSWORD_DIRECTORY": "/nonexistent",
    "SEC_KNOWN_HOSTS": os.devnull,  # Or a client with a token writes to ~/.condor.
}

WITHOUT_MASTER = {"SEC_USE_FAMILY_SESSION": False, "USE_SHARED_PORT": False, "BASE_CGROUP": ""}

OPEN_ACCESS = {
    "SEC_DEFAULT_AUTHENTICATION_METHODS": "FS",
    **{f"ALLOW_{to}": "*" for to in ("READ", "WRITE", "DAEMON", "NEGOTIATOR", "ADMINISTRATOR")},
    "UID_DOMAIN": "pool.test",
    "FILESYSTEM_DOMAIN": "pool.test",
    "TRUST_DOMAIN": "pool.test",
    "TRUST_UID_DOMAIN": True,
}

QUICK = {
    "NEGOTIATOR_INTERVAL": 2,
    "NEGOTIATOR_MIN_INTERVAL": 1,
    "NEGOTIATOR_CYCLE_DELAY": 1,
    "NEGOTIATOR_UPDATE_AFTER_CYCLE": True,  # Or its ad would be up to 300 s behind.
    "SCHEDD_MIN_INTERVAL": 1,
    "RUNBENCHMARKS": False,
    "DOCKER": "",
    "SINGULARITY": "",
    "JAVA": "",
    "FILETRANSFER_PLUGINS": "/bin/true",  # An empty list crashes the starter.
    "JOB_DEFAULT_REQUESTMEMORY": 16,
    "JOB_DEFAULT_REQUESTDISK": 1024,
}

SHARED_PORT = {
    "DAEMON_LIST": "MASTER, STARTD",
    "USE_SHARED_PORT": True,
    "SEC_USE_FAMILY_SESSION": True,
    "ENABLE_KERNEL_TUNING": False,
    "PREEN": "",
}

# For a pool: every reader must authenticate. Its own daemons and tools go on using FS.
TOKEN_REQUIRED = {
    "SEC_DEFAULT_AUTHENTICATION": "REQUIRED",
    "SEC_READ_AUTHENTICATION": "REQUIRED",
    "SEC_DEFAULT_AUTHENTICATION_METHODS": "FS, IDTOKENS",
    "SEC_READ_AUTHENTICATION_METHODS": "FS, IDTOKENS",
}

# For a pool: the negotiator judges a whole autocluster by its first job, whatever the others ask.
CARELESS_AUTOCLUSTERS = {
    "SCHEDD.REMOVE_SIGNIFICANT_ATTRIBUTES": "Requirements",
    "USE_RESOURCE_REQUEST_COUNTS": False,
    "NEGOTIATOR_RESOURCE_REQUEST_LIST_SIZE": 1,
}

# For a pool. A 25.14 daemon dies of any UDP command in an AES session.
UDP_UPDATES = {
    "UPDATE_COLLECTOR_WITH_TCP": False,
    "COLLECTOR.SEC_DEFAULT_CRYPTO_METHODS": "BLOWFISH",
}

# For a pool: startds hear of a match from the negotiator. By UDP, that would end a 25.14 startd.
TOLD_OF_MATCHES = {"NEGOTIATOR_INFORM_STARTD": True, "WANT_UDP_COMMAND_SOCKET": False}

# For a startd: it hears of a match, and then turns the schedd away.
REFUSES_CLAIMS = TOLD_OF_MATCHES | {
    "DENY_DAEMON": "*",
    "SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION": False,
}

BASE = LOOPBACK_ONLY | NOTHING_FROM_THIS_MACHINE | WITHOUT_MASTER | OPEN_ACCESS | QUICK


def program_paths():
    return {
        "BIN": programs.find("condor_q").parent,
        "SBIN": programs.find("condor_schedd").parent,
        "LIBEXEC": programs.find("condor_shared_port").parent,
    }


def slots(count, partitionable):
    return {
        "NUM_CPUS": count,
        "MEMORY": 1024 * count,
        "NUM_SLOTS_TYPE_1": 1 if partitionable else count,
        "SLOT_TYPE_1": "100%" if partitionable else "cpus=1",
        "SLOT_TYPE_1_PARTITIONABLE": partitionable,
    }


def write(path, settings):
    path.write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
    path.chmod(0o644)
    return path


def environment(config_file):
    """This process's environment, with the stock tools on PATH and only this configuration."""
    inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith("_CONDOR_")}
    paths = program_paths()
    path = dict.fromkeys([str(paths["BIN"]), str(paths["SBIN"]), *os.get_exec_path()])
    return inherited | {"CONDOR_CONFIG": str(config_file), "PATH": os.pathsep.join(path)}
